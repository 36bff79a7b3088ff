"""Every family, under the name that ``by`` gives it."""

from infobound.compression.families.base import Family
from infobound.compression.families.columns.family import Columns
from infobound.compression.families.rules.family import Rules
from infobound.compression.families.scorecard.family import Scorecard
from infobound.compression.families.segments import Segments
from infobound.compression.families.vectors.family import Bytes

_LISTED: list[type[Family]] = [Segments, Rules, Columns, Scorecard, Bytes]
FAMILIES: dict[str, type[Family]] = {family.kind: family for family in _LISTED}
