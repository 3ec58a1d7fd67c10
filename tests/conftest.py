import gc
import os

from hypothesis import HealthCheck, settings

_ANY = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck), "print_blob": True}
settings.register_profile("quick", max_examples=40, derandomize=True, **_ANY)
# pytest tests/bounds --hypothesis-profile thorough. Each run draws anew.
settings.register_profile(
    "thorough", max_examples=int(os.environ.get("REGRETLAB_EXAMPLES", 2000)), derandomize=False, **_ANY
)
settings.load_profile("quick")

# JAX and SymPy keep millions of objects, which every full collection has to visit.
gc.set_threshold(50_000, 20, 100)
