"""The default rule for forecasts."""

from regretlab.reference.algorithms.share_pool import SharePool


class Auto(SharePool):
    """Needs no parameters, and no knowledge of the losses' scale."""

    name = "auto"

    def own_kinds(self) -> tuple[str, ...]:
        return ("auto", "share-pool")
