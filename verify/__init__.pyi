from . import strategies as strategies
from .audits.auditing import audit as audit
from .audits.results import Audit as Audit
from .cases.tolerances import tolerance as tolerance
from .conformance import check as check
from .conformance import parametrize_with_checks as parametrize_with_checks
from .harness import self_check as self_check
from .search import falsify as falsify
