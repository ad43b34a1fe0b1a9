"""What an assertion function claims, as far as its name says so for certain."""

import re
from enum import Enum, auto

from .languages import kinds


class Claim(Enum):
    EQUAL = auto()
    UNEQUAL = auto()
    TRUE = auto()
    FALSE = auto()
    NULL = auto()
    NOT_NULL = auto()
    CONTAINS = auto()
    RAISES = auto()


_VERBS = kinds("assert asserts expect check require verify must should ensure")
_PREFIXES = _VERBS | kinds("test debug ck cu mu g boost unit message msg")
# These words do not change a claim. A name with another word, such as `assert_same_length`, is not read.
_FILLERS = _PREFIXES | kinds(
    "are deep strict f that "
    "str string strings int uint long float double list dict tuple set sequence array multi line hex"
)
_CLAIMS = {
    phrase: claim
    for claim, phrases in {
        Claim.EQUAL: "equal,equals,eq,same,is,identical,streq,equal values,exactly,equalf",
        Claim.UNEQUAL: "not equal,not equals,ne,not same,is not,strne",
        Claim.TRUE: ",true,ok,truthy,truef",
        Claim.FALSE: "false,not ok,not,falsy,falsef",
        Claim.NULL: "null,nil,is none,is null",
        Claim.NOT_NULL: "not null,not nil,is not none,non null",
        Claim.CONTAINS: "in,contains,include,includes,starts with,ends with",
        Claim.RAISES: "raises,raise,throws,throw,throws as,throws exactly,raises regex,fails with,panics",
    }.items()
    for phrase in phrases.split(",")
}
# The frameworks' own functions take nothing but a message after the values that they compare.
STANDARD = re.compile(
    r"assert(?:Equals?|Same|Is|_equal|_eq|_same|(?:List|Dict|Tuple|Set|MultiLine|Sequence)Equal|ArrayEquals)"
    r"|(?:deep|strict|deepStrict)?[eE]qual(?:f|Values)?|is|Exactly|(?:TEST_ASSERT|EXPECT|ASSERT|CHECK|REQUIRE)_\w+"
)
_RECEIVERS = kinds("assert require assertions Assert Assertions t is tap test pytest")


def words_of(name: str) -> list[str]:
    return [each.lower() for each in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def claim_of(name: str, receiver: str) -> Claim | None:
    words = words_of(name)
    has_verb = not _VERBS.isdisjoint(words)
    phrase = " ".join(each for each in words if each not in _FILLERS)
    if not phrase:
        # `check(x)` and `expect(x)` may be anything, but a macro of such a name takes a condition.
        is_plain = has_verb and (name.isupper() or words[-1] == "assert" or name == "ck_assert_msg")
        return Claim.TRUE if is_plain and _PREFIXES.issuperset(words) else None
    if name == "refute":
        return Claim.FALSE
    is_imported = not receiver and (STANDARD.fullmatch(name) or name in ("ok", "throws", "raises"))
    if has_verb or is_imported or receiver in _RECEIVERS:
        return _CLAIMS.get(phrase)
    return None
