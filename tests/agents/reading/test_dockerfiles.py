from heragent.agents.reading.dockerfiles import dockerfiles
from support.trees import repository

DOCKERFILE = r"""
ARG VERSION=3.12
FROM --platform=linux/amd64 node:20 AS assets
CMD ["npm", "run", "watch"]
FROM python:${VERSION} AS base
ENV PORT=8080 NAME="my app"
ENV OLD style value
RUN --mount=type=cache,target=/cache apt-get install \
    # why
    libpq-dev
RUN <<END
make
make install
END
FROM base
EXPOSE $PORT/tcp 5353/udp
HEALTHCHECK --interval=5s CMD curl localhost:8080/up
ENTRYPOINT ["shop"]
CMD ["--title", "a b"]
"""


def test_stages_variables_and_commands_are_read():
    [file] = dockerfiles(repository({"Dockerfile": DOCKERFILE}))
    assert file.bases == ("node:20", "python:3.12")
    assert [run.text for run in file.runs] == ["apt-get install libpq-dev", "make\nmake install"]
    assert file.env == {"PORT": "8080", "NAME": "my app", "OLD": "style value"}
    assert file.command.text == "shop --title 'a b'"


def test_the_main_file_comes_first_and_vendored_ones_are_left_out():
    paths = ["docker/ci.Dockerfile", "Dockerfile.dev", "Dockerfile", "vendor/x/Dockerfile"]
    found = dockerfiles(repository(dict.fromkeys(paths, "FROM debian")))
    assert [file.path for file in found] == ["Dockerfile", "Dockerfile.dev", "docker/ci.Dockerfile"]


def test_the_recipe_is_what_runs_in_the_repository_once_it_is_copied_in():
    text = """
        FROM debian
        WORKDIR /srv
        RUN too-early
        COPY . shop
        RUN outside
        WORKDIR shop/web
        ENV MODE=plain
        RUN generate
        FROM alpine
        RUN another-image
    """
    [file] = dockerfiles(repository({"Dockerfile": text}))
    assert [(run.text, run.directory, run.env) for run in file.recipe] == [
        ("generate", "web", {"MODE": "plain"})
    ]
