"""Every method's model class."""

from relsieve.modeling.base import RelationModel
from relsieve.modeling.few_shot import BertForDProto
from relsieve.modeling.novel_relation import BertForNovelRelation

from .closed import ClosedSet
from .doc import Doc
from .gda import Gda
from .lmcl import Lmcl
from .mcmn import Mcmn
from .mnav import Mnav
from .msp import Msp
from .oproto import OProto
from .pair import BertPair
from .seg import Seg
from .seg_sf import SegSoftmax

# The chat model has no encoder, and so stands apart.
MODELS: dict[str, type[RelationModel]] = {
    "m3s": BertForNovelRelation,
    "msp": Msp,
    "doc": Doc,
    "lmcl": Lmcl,
    "seg": Seg,
    "seg-sf": SegSoftmax,
    "gda": Gda,
    "closed": ClosedSet,
    "dproto": BertForDProto,
    "oproto": OProto,
    "pair": BertPair,
    "mnav": Mnav,
    "mcmn": Mcmn,
}
