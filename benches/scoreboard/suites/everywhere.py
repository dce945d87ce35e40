"""Every feature and interface at three sizes of real data, ranked by the lead over its peers."""

from ..features.interfaces import INTERFACES
from ..features.models import FEATURES
from ..features.ranking import ranked
from ..features.sample import earnings_sample, panel_sample
from ..runner import Runner, Suite


def _run(runner: Runner) -> str:
    tables = (ranked(runner, INTERFACES, earnings_sample), ranked(runner, FEATURES, panel_sample))
    return "\n\n".join(filter(None, tables))


SUITE = Suite("everywhere", "Every feature", _run)
