"""The rules for keys, tokens and passwords in known formats."""

from kirocrew.redaction.rule import WORD_START, Rule, after, beginnings, if_it_holds, long_words, one_of

# Names such as sk-learn-compatible-estimators have neither a digit nor a capital after a small letter.
_RANDOM = r"(?=[\w.~+/-]{0,64}?(?:\d|[a-z][A-Z]))"
# What code and manuals write where a password goes.
NO_STAND_IN = (
    r"(?![{<\[]|\$[{(]|[$%][A-Z_]{3}|%[(s]|\*\*|\.\.\."
    r"|\$?(?i:(?:your|my|db)?_?(?:password|passwd|pass|pwd|secret|token|x{1,12}))(?![\w!#$%*+=^~-]))"
)

_TOKEN_FORMATS = {
    "AKIA ASIA": r"[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    "ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_": r"[A-Za-z0-9]{30}",  # GitHub, npm, Hugging Face
    "github_pat_ glpat- GOCSPX- ya29.": _RANDOM + r"[\w-]{20}",  # GitHub, GitLab, Google
    "AIza": r"[\w-]{35}",  # Google
    "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-": r"\d[\w-]{14}",  # Slack
    "MT MD Mj Mz NT ND Nj Nz OT OD": r"[\w-]{21,26}\.[\w-]{6}\." + _RANDOM + r"[\w-]{27}",  # Discord
    "sk-": _RANDOM + r"[\w-]{20}",  # OpenAI, Anthropic, OpenRouter
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": r"[A-Za-z0-9]{16}",  # Stripe
    "pypi-AgE": r"[\w-]{50}",
    "eyJ": r"(?<![_-]eyJ)[\w-]{8,1000}+\.ey[\w-]{8,}+(?:\.[\w-]++)*",  # JWT
    "kc_": r"(?![a-z_]{43})[\w-]{43}",  # Our own
}
_PREFIXES = " ".join(_TOKEN_FORMATS).split()

_TOKEN = Rule(
    long_words,
    secret=WORD_START
    + f"(?:{'|'.join(one_of(prefixes.split()) + rest for prefixes, rest in _TOKEN_FORMATS.items())})"
    + r"[\w-]*+",
    opening=WORD_START + rf"(?:{beginnings(*_PREFIXES)}|{one_of(_PREFIXES)}[\w.~+/-]{{0,1100}}+)",
    more=r"\.?",
)

_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_IN_KEY = r"(?:(?!-----[BE]|\[REDACTED).)"
_BASE64 = "[A-Za-z0-9+/=]"
PRIVATE_KEY = Rule(
    if_it_holds("-----begin "),
    # Quotes, line numbers or a diff's signs can stand between its lines, and its end can be cut off.
    secret=rf"-----BEGIN {_KEY_LABEL}{_IN_KEY}{{0,120}}?{_BASE64}{{40,}}+(?:{_IN_KEY}{{1,40}}?{_BASE64}{{16,}}+)*"
    rf"(?:{_IN_KEY}{{0,100}}?-----END {_KEY_LABEL})?",
    opening=rf"{beginnings('-----BEGIN ')}|-----BEGIN (?:[A-Z0-9 -]{{0,50}}|{_KEY_LABEL}{_IN_KEY}{{0,160}})",
    more=r"(?<!-----).{0,160}",
)

_AFTER_BEARER = after("bearer ")
_BEARER = Rule(
    if_it_holds("bearer "),
    secret=_AFTER_BEARER + _RANDOM + r"(?=[\w.~+/=-]{16})[\w~+/=-]++(?:\.[\w~+/=-]++)*",
    opening=_AFTER_BEARER + r"[\w.~+/=-]{1,70}",
    more=r"\.?",
)

_AWS_NAMES = ("secret_access_key", "secretaccesskey", "session_token", "sessiontoken")
_AFTER_AWS_NAME = after(*_AWS_NAMES)
_AWS_SECRET = Rule(
    if_it_holds(*_AWS_NAMES),
    secret=rf"""(?=[\\"' :=]){_AFTER_AWS_NAME}(?P<keep>[\\"' :=]{{1,12}}+){_BASE64}{{40,}}+""",
    opening=rf"""{_AFTER_AWS_NAME}[\\"' :=]{{1,12}}+{_BASE64}{{0,40}}""",
)

_ENDS_USERINFO = r"""\s/"'`<>\[\]"""
_IN_USERINFO = f"[^{_ENDS_USERINFO}]"
_USERINFO_PASSWORD = Rule(
    if_it_holds("://"),
    secret=rf"(?P<keep>/(?<=://)[^:{_ENDS_USERINFO}]{{0,128}}+:){NO_STAND_IN}{_IN_USERINFO}{{1,1000}}(?=@)",
    opening=rf"/(?<=://){_IN_USERINFO}{{0,1140}}+",
)

_AFTER_PASSWORD = after(";password=", "?password=", "&password=", ";pwd=", ";accountkey=")
_IN_PASSWORD = r"""[^\s;&"'`<>\[\]]"""
_PASSWORD_FIELD = Rule(
    if_it_holds("password=", ";pwd=", ";accountkey="),
    secret=rf"(?<==){_AFTER_PASSWORD}{NO_STAND_IN}{_IN_PASSWORD}++",
    opening=rf"{_AFTER_PASSWORD}{_IN_PASSWORD}{{1,20}}",
)

CREDENTIALS = (_USERINFO_PASSWORD, _PASSWORD_FIELD, _BEARER, _AWS_SECRET, _TOKEN)
