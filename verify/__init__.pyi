from . import strategies as strategies
from .auditing import audit as audit
from .conformance import check as check
from .conformance import parametrize_with_checks as parametrize_with_checks
from .harness import self_check as self_check
from .results import Audit as Audit
from .search import falsify as falsify
from .tolerances import tolerance as tolerance
