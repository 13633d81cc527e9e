# One image serves every role. BASE must be Debian 12 or like it.
ARG BASE=debian:bookworm-slim
ARG MICROMAMBA=mambaorg/micromamba:2

FROM ${MICROMAMBA} AS micromamba

FROM ${BASE}

# The compiler serves torch.compile, TVM and pull requests; MXNet's wheels need libgomp and libquadmath.
RUN packages="ca-certificates cmake g++ libgomp1 libquadmath0 libseccomp2 make python3 python3-dev python3-venv \
        redis-server tzdata"; \
    dpkg --status $packages >/dev/null 2>&1 \
    || { apt-get update && apt-get install --yes --no-install-recommends $packages && rm -r /var/lib/apt/lists/*; }

COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba

# With a `vendor` folder from scripts/vendor, the rest needs no network.
COPY pyproject.toml requirements.txt vendo[r] /build/
WORKDIR /build

# Old releases have no wheel for a newer Python. Workers fetch any other version when a report needs it.
RUN if [ -d conda ]; then { echo @EXPLICIT; ls -d /build/conda/*; } >python.txt; else echo python=3.7 >python.txt; fi \
    && MAMBA_ROOT_PREFIX=/tmp/mamba micromamba create --quiet --yes --prefix /opt/python3.7 \
        --override-channels --channel conda-forge --file python.txt \
    && rm -rf /tmp/mamba /root/.cache

RUN python3 -m venv /opt/reprobot \
    && if [ -d wheels ]; then printf '[global]\nno-index = yes\nfind-links = /build/wheels\n' >pip.conf; fi \
    && python3 -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
        >direct.txt \
    && PIP_CONFIG_FILE=pip.conf /opt/reprobot/bin/pip install --quiet --no-cache-dir -r direct.txt -c requirements.txt

COPY . /build/source/
RUN PIP_CONFIG_FILE=/build/pip.conf /opt/reprobot/bin/pip install --quiet --no-cache-dir --no-deps ./source \
    && rm -r /build/* \
    && useradd --uid 1000 --user-group --home-dir /tmp --no-create-home repro \
    && install -d -o repro -g repro /data /cache /gpu /models /run/repro

ENV PATH=/opt/reprobot/bin:/usr/local/bin:/usr/bin:/bin:/opt/python3.7/bin \
    LANG=C.UTF-8 \
    REPRO_DATA_DIR=/data \
    REPRO_CACHE_DIR=/cache
WORKDIR /
USER 1000:1000
CMD ["repro", "--help"]
