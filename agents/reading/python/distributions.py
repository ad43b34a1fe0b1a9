"""Which distribution provides a module, an option or a fixture."""

import re
import sys
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name


def _pairs(text: str) -> dict[str, str]:
    return dict(entry.split(":") for entry in text.split())


# Modules that some supported Python has in its standard library, whichever one runs HerAgent.
REMOVED = re.findall(r"\w+", """asynchat asyncore distutils imp smtpd aifc audioop cgi cgitb chunk crypt
    imghdr lib2to3 mailcap nntplib pipes sndhdr sunau telnetlib uu xdrlib""")  # fmt: skip
ADDED_IN = _pairs("zoneinfo:3.9 graphlib:3.9 tomllib:3.11 annotationlib:3.14 compression:3.14")
STANDARD = sys.stdlib_module_names.union(REMOVED, ADDED_IN, {"__main__"})

# Import names that differ from their distribution's name. The longest dotted prefix wins.
BY_MODULE = _pairs("""
    attr:attrs Bio:biopython bs4:beautifulsoup4 bson:pymongo gridfs:pymongo cairo:pycairo
    cv2:opencv-python-headless Crypto:pycryptodome Cryptodome:pycryptodomex dateutil:python-dateutil
    dbus:dbus-python decouple:python-decouple discord:discord.py dns:dnspython docx:python-docx
    pptx:python-pptx dotenv:python-dotenv editor:python-editor engineio:python-engineio
    socketio:python-socketio faiss:faiss-cpu ffmpeg:ffmpeg-python fitz:pymupdf gi:PyGObject git:GitPython
    github:PyGithub gitlab:python-gitlab grpc:grpcio grpc_tools:grpcio-tools hydra:hydra-core
    google.protobuf:protobuf google.auth:google-auth google.oauth2:google-auth google.api_core:google-api-core
    google.generativeai:google-generativeai google.genai:google-genai googleapiclient:google-api-python-client
    vertexai:google-cloud-aiplatform jose:python-jose jwt:PyJWT ldap:python-ldap magic:python-magic
    markdown_it:markdown-it-py mpl_toolkits:matplotlib pylab:matplotlib multipart:python-multipart
    MySQLdb:mysqlclient mysql:mysql-connector-python nacl:PyNaCl OpenGL:PyOpenGL OpenSSL:pyOpenSSL PIL:pillow
    pkg_resources:setuptools psycopg2:psycopg2-binary psycopg:psycopg[binary] pyximport:cython
    ruamel:ruamel.yaml serial:pyserial skimage:scikit-image sklearn:scikit-learn skopt:scikit-optimize
    slugify:python-slugify snappy:python-snappy socks:PySocks speech_recognition:SpeechRecognition
    telegram:python-telegram-bot telebot:pyTelegramBotAPI usb:pyusb websocket:websocket-client
    whisper:openai-whisper wx:wxPython Xlib:python-xlib yaml:PyYAML zmq:pyzmq absl:absl-py
    allure:allure-pytest factory:factory-boy vcr:vcrpy xdist:pytest-xdist _pytest:pytest
    rest_framework:djangorestframework rest_framework_simplejwt:djangorestframework-simplejwt
    environ:django-environ corsheaders:django-cors-headers django_filters:django-filter
    debug_toolbar:django-debug-toolbar crispy_forms:django-crispy-forms allauth:django-allauth
    storages:django-storages taggit:django-taggit mptt:django-mptt kafka:kafka-python paho:paho-mqtt
    umap:umap-learn pywt:PyWavelets osgeo:gdal community:python-louvain open_clip:open-clip-torch tree:dm-tree
    haiku:dm-haiku ot:POT imblearn:imbalanced-learn llama_cpp:llama-cpp-python weaviate:weaviate-client
    frontmatter:python-frontmatter pythonjsonlogger:python-json-logger xdg:pyxdg pdfminer:pdfminer.six
    box:python-box cpuinfo:py-cpuinfo jsonpath_ng:jsonpath-ng sseclient:sseclient-py
    opentelemetry:opentelemetry-sdk tavily:tavily-python autogen:pyautogen memcache:python-memcached
    enchant:pyenchant mpd:python-mpd2 acoustid:pyacoustid discogs_client:python3-discogs-client
    pyannotate_runtime:pyannotate pyannotate_tools:pyannotate past:future odf:odfpy
    hamcrest:PyHamcrest nose:pynose pytest_lazyfixture:pytest-lazy-fixture distutils:setuptools cgi:legacy-cgi
""")
# Their second part belongs to the distribution's name: azure.storage.blob is azure-storage-blob.
_NAMESPACES = ("azure", "google.cloud", "jaraco", "zope", "sphinxcontrib", "backports", "llama_index")
# They come with another program or operating system; what a registry has under the name is not it.
NOT_INSTALLABLE = re.compile(
    r"win32\w*|pywintypes|pythoncom|winreg|msvcrt|AppKit|Foundation|Quartz|objc|Cocoa|bpy|sublime\w*|maya"
    r"|rospy"
    r"|rclpy|RPi|apex|flash_attn\w*|google|azure|src|app|apps|lib|utils?|config|settings|tests?|common"
    r"|core|models?"
    r"|main|data|tools|scripts|local_settings|secrets?|version|_\w*|\w+_pb2\w*"
)
# Older releases also compile their own tests, which today's GLib breaks.
BUILD_SETTINGS = {"pygobject": "setup-args=-Dtests=false"}
# pytest's options, settings, marks and fixtures, by the plugin that adds them. Projects use these unasked.
PLUGINS = {
    "pytest-cov": r"--(no-)?cov\b.*",
    "pytest-xdist": r"-n\w*|--numprocesses.*|--dist\b.*|worker_id",
    "pytest-asyncio": r"--asyncio-mode.*|asyncio(_\w+)?|event_loop|unused_tcp_port\w*",
    "pytest-django": r"--(ds|reuse-db|create-db|no-?migrations)\b.*|DJANGO_SETTINGS_MODULE|django_\w+",
    "pytest-mock": r"(\w+_)?mocker",
    "pytest-timeout": r"--timeout.*|timeout",
    "pytest-rerunfailures": r"--reruns.*",
    "pytest-forked": r"--forked",
}


def known_provider(module: str) -> str | None:
    """Returns the distribution that is known to provide a dotted module. Anyone can own any other name."""
    parts = module.split(".")
    for prefix in (".".join(parts[:length]) for length in range(len(parts), 0, -1)):
        if prefix in BY_MODULE:
            return BY_MODULE[prefix]
        if prefix.lower() in _providers():
            return _providers()[prefix.lower()]
    return None


@cache
def _providers() -> dict[str, str]:
    texts = (Path(__file__).with_name(name).read_text("utf-8") for name in ("indexed.txt", "providers.txt"))
    entries = (entry.partition(":") for text in texts for entry in re.sub(r"#.*", "", text).split())
    return {module.lower(): name or canonicalize_name(module) for module, _, name in entries}


def distribution_for(module: str) -> str | None:
    """Returns a guess at a module's distribution, to compare with declared names and never to install."""
    parts = module.split(".")
    for length in range(len(parts), 0, -1):
        prefix = ".".join(parts[:length])
        if prefix in BY_MODULE:
            return BY_MODULE[prefix]
        if prefix in _NAMESPACES and length < len(parts):
            return canonicalize_name(
                "-".join(parts[: length + 2 if prefix in ("azure", "llama_index") else length + 1])
            )
    return (
        None if parts[0] in STANDARD or NOT_INSTALLABLE.fullmatch(parts[0]) else canonicalize_name(parts[0])
    )


def provides(distribution: str, module: str) -> bool:
    """Says whether a canonical name looks like that of the module's distribution."""
    name = canonicalize_name(module.partition(".")[0])
    usual = canonicalize_name((distribution_for(module) or name).partition("[")[0])
    variants = (name, f"python-{name}", f"py{name}", f"{name}-py", f"{name}-python", f"django-{name}")
    return distribution in (usual, usual.removesuffix("-headless"), *variants)


def plugin_for(word: str) -> str | None:
    return next((name for name, words in PLUGINS.items() if re.fullmatch(words, word)), None)
