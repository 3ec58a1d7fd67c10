"""The catalogue of claims, for the terminal and for the manual."""

from collections.abc import Iterable
from typing import Any

from rich.text import Text

from regretlab.reference.claims import Claim, Status
from regretlab.reference.support.layout import table_lines

LEGEND = """\
There are d experts and T rounds, with losses l_t in [0,1]^d and a comparator u_t in R_+^d.
R = sum_t (|u_t| p_t.l_t - u_t.l_t) is the generalized shifting regret, and norm[t] = |u_t|.
u1 = |u_1|, U = sum_t |u_t|, L = sum_t u_t.l_t and n = sum_j max_t u_jt.
D[t] = sum_j (u_jt - u_j,t-1)_+, m = sum_{t>=2} D[t] and K = U - u1 - m. h is the binary entropy.
In round t the learner loses lhat_t and expert j loses l_jt. Its weight is p_jt and its pre-weight v_jt;
p_next and v_next are those of round t + 1, and N_t normalises the loss update.
Z = max_t Z_t and C are those of update (11). delta bounds what rounding adds to a round's regret.
sum(X) = sum_t sum_j u_jt X_jt. peak(X) is the largest X_jt, and final(X) the largest in round T. KL is that of a
mixture from the prior. Inside those, and in a step, l and l_prev are the expert's loss and its last one, lhat the
learner's, r = lhat - l, p the weight and s the round's range. avg, total, highest and lowest are over the experts,
avg under p; behind(X) = X - lowest(X), and past(X) sums the earlier rounds. x[t] is the algorithm's x after round t.
For a claim on losses of any range S, they are divided by S, eta is multiplied by S, and so is the bound. Each round is
first shifted into [0, S], unless the claim is stated for non-negative losses. On forecasts, the loss must be convex."""


def described(claim: Claim) -> dict[str, Any]:
    return {
        "id": claim.id,
        "source": claim.source,
        "status": str(claim.status),
        "formula": str(claim),
        "latex": claim.latex(),
        "for": claim.scope,
        "conditions": claim.requirements(),
        "any_prior": claim.any_prior,
        "note": claim.note,
    }


def _facts(claim: Claim) -> dict[str, str]:
    conditions = [*claim.requirements(), "any prior" if claim.any_prior else "the uniform prior"]
    facts = {
        "formula": str(claim),
        "for": claim.scope,
        "conditions": "; ".join(conditions),
        "note": claim.note,
    }
    return {name: fact for name, fact in facts.items() if fact}


def as_text(claims: Iterable[Claim]) -> Text:
    text = Text()
    for claim in claims:
        text.append(claim.id, "bold").append(f"  {claim.source}, ")
        text.append(f"{claim.status}\n", "red" if claim.status == Status.FALSE else "")
        text.append(Text("\n").join(table_lines(_facts(claim).items()))).append("\n\n")
    return text.append(LEGEND, "dim")


def as_markdown(claims: Iterable[Claim]) -> str:
    sections = [
        "# Claims",
        "`regretlab claims --markdown` writes this page from the catalogue. A source with no author is in\n"
        "*Mirror Descent Meets Fixed Share (and feels no regret)*, and the [errata](errata.md) explain the claims\n"
        "that are false as printed. [The adaptive algorithms](adaptive.md) has the proofs of the other derived claims.",
        f"```text\n{LEGEND}\n```",
    ]
    for claim in claims:
        facts = "\n".join(line.plain[2:] for line in table_lines(_facts(claim).items()))
        sections += [f"## {claim.id}", f"{claim.source}, {claim.status}.", f"```math\n{claim.latex()}\n```"]
        sections.append(f"```text\n{facts}\n```")
    return "\n\n".join(sections)
