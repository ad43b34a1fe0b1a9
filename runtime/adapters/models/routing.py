"""Decides which provider serves a model's name, at which address, and with which key."""

from typing import get_args

import msgspec

from ....events.errors import BadInput
from ....events.models import Model, Provider
from ...inputs.settings import Settings
from ...inputs.settings_table import TABLE

NO_KEY = "none"  # The SDKs insist on a key, and would look for one elsewhere.
# The advanced and the base model for a provider whose key is set, when no model is named.
DEFAULT_MODELS: dict[Provider, str] = {
    "openai": "gpt-5.5",
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini-3.5-flash",
    "vertex": "gemini-3.5-flash",
}
# Who may serve a name, in order of preference. The first that has settings does.
_SERVED_BY: tuple[tuple[str, tuple[Provider, ...]], ...] = (
    ("claude", ("anthropic", "vertex", "openai")),
    ("gemini", ("gemini", "vertex", "openai")),
    ("", ("openai",)),
)
_OWN_ADDRESS: dict[Provider, str] = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai/",
}
# The settings that hold each provider's key and address.
_SETTINGS: dict[Provider, tuple[str, str]] = {
    "openai": ("openai_format_api_key", "openai_format_base_url"),
    "anthropic": ("anthropic_api_key", "anthropic_base_url"),
    "gemini": ("gemini_api_key", "gemini_base_url"),
    "vertex": ("vertex_access_token", "vertex_ai_base_url"),
}


class MissingKey(BadInput):
    pass


class Access(msgspec.Struct, frozen=True, kw_only=True):
    """Says how to reach one provider. It holds a secret, so it is never recorded."""

    provider: Provider
    url: str
    own_address: bool
    key: str
    key_name: str
    project: str = ""
    location: str = ""
    workspace: str | None = None

    def __repr__(self) -> str:
        return f"Access({self.provider})"


def configured(settings: Settings) -> list[Provider]:
    """Returns the providers that have a key or an address under our own names, which switches calls on."""
    return [
        provider
        for provider, (key, address) in _SETTINGS.items()
        if key in settings.named_keys or getattr(settings, address)
    ]


def access(settings: Settings, provider: Provider) -> Access:
    key, url = (getattr(settings, name) for name in _SETTINGS[provider])
    setting = TABLE[_SETTINGS[provider][0]]
    own = not url or url.rstrip("/") == _OWN_ADDRESS.get(provider, "").rstrip("/")
    if not key and own:
        names = " or ".join((setting.variable, *setting.about.usual))
        raise MissingKey(f"There is no key for {provider}. Set {names}, or pass --model none.")
    project, location = settings.vertex_ai_project_id or "", settings.vertex_ai_location or "global"
    if provider == "vertex" and not project:
        raise BadInput("Vertex AI needs a project. Set PROMETHEUS_VERTEX_AI_PROJECT_ID.")
    return Access(
        provider=provider,
        url=url or _OWN_ADDRESS.get(provider) or _vertex_address(location),
        own_address=own,
        key=key or NO_KEY,
        key_name=next((name for name, value in settings.secrets.items() if value == key), setting.variable),
        project=project,
        location=location,
        workspace=settings.anthropic_workspace_id,
    )


def _vertex_address(location: str) -> str:
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com/v1"
    return f"https://{'' if location == 'global' else location + '-'}aiplatform.googleapis.com/v1"


def route(settings: Settings, name: str) -> Model:
    """Returns the model for a name. A `provider:` prefix decides, or else the name and the settings do."""
    prefix, _, rest = name.partition(":")
    if prefix in DEFAULT_MODELS:
        provider: Provider = next(known for known in get_args(Provider) if known == prefix)
        if not rest:
            raise BadInput(
                f"The model {name!r} has no name. Write it as {name}{DEFAULT_MODELS[provider][0]}."
            )
        name = rest
    else:
        provider = _provider_of(settings, name)
    way = access(settings, provider)
    endpoint = "" if way.own_address else way.url
    return Model(name=name, provider=provider, endpoint=endpoint, key_name=way.key_name)


def _provider_of(settings: Settings, name: str) -> Provider:
    native, *others = next(providers for start, providers in _SERVED_BY if name.lower().startswith(start))
    ready = configured(settings)
    if native in ready:
        return native
    if "vertex" in others and ("vertex" in ready or settings.vertex_ai_project_id):
        return "vertex"
    if settings.openai_format_base_url:
        return "openai"
    return "anthropic" if settings.anthropic_base_url and not others else native
