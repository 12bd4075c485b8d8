# Installs what tools/run, tools/test and .ci/run need. They set $root and then source this file.
#
# Each install ends by leaving a copy of the file that it was made from. So one that was
# interrupted, or whose file has changed since, is simply made again.

venv=$root/.venv

fail() {
    echo "treadle: $*" >&2
    exit 1
}

# pynng has no wheel for Python 3.15, and not every compiler can build it.
has_wheels() {
    "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' 2>/dev/null
}

find_python() {
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        has_wheels "$python" && return
    done
    for python in python3 python3.15 python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
        echo "treadle: pip may have to compile pynng for this $python." \
            "If that fails, install Python 3.14 beside it and try again." >&2
        return
    done
    fail "found no Python 3.11 or later on PATH. Install Python 3.14 and try again."
}

# The path is part of the receipt because a virtual environment breaks when it is moved.
receipt() {
    echo "$root"
    cat "$root/pyproject.toml" "$root/src/treadle/__init__.py"
}

is_installed() {
    [ -x "$venv/bin/python" ] && receipt | cmp -s - "$venv/installed${1:+-$1}"
}

# install_treadle [EXTRA]: an editable install in .venv.
install_treadle() {
    is_installed "$@" && return
    find_python
    mkdir -p "$root/.cache"
    (
        # One install at a time. The lock outlasts this Python, since the shell has the file open.
        "$python" -I -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
        is_installed "$@" || pip_install "$@"
    ) 9>"$root/.cache/install.lock" >&2 </dev/null
}

pip_install() {
    echo "Installing Treadle${1:+ and its $1 tools} in $venv"
    if has_wheels "$python" && ! has_wheels "$venv/bin/python"; then rm -f "$venv/bin/pip"; fi
    case $("$venv/bin/pip" --version 2>/dev/null) in
    *" from $venv/"*) ;;
    *)
        "$python" -I -m venv --clear "$venv" ||
            fail "could not create $venv. On Debian and Ubuntu, install python3-venv."
        ;;
    esac
    # pip would trust a package that it was killed halfway through.
    [ -e "$venv/installing" ] && afresh=--ignore-installed || afresh=
    touch "$venv/installing"
    "$venv/bin/pip" install --quiet --disable-pip-version-check $afresh -e "$root${1:+[$1]}" ||
        fail "pip could not install Treadle. Mend the cause above and try again."
    rm "$venv/installing"
    receipt | tee "$venv/installed" >"$venv/installed${1:+-$1}"
}

# An installed package has its bytecode. Where Python is told to write none, a checkout would
# otherwise compile Treadle again in every process that a test or benchmark starts.
compile_treadle() {
    "$venv/bin/python" -m compileall -q "$root/src" >&2
}

has_node() {
    command -v npm >/dev/null && node -e '
        const [major, minor] = process.versions.node.split(".").map(Number)
        process.exit(major > 22 || (major == 22 && minor >= 19) ? 0 : 1)' 2>/dev/null
}

# pi needs Node.js 22.19. Where the system's is older, one in .cache/node goes before it.
install_node() {
    PATH=$root/.cache/node/bin:$PATH
    has_node && return
    command -v micromamba >/dev/null ||
        fail "the heavy tests need Node.js 22.19 or later, with npm. Install it, or micromamba."
    echo "Installing Node.js in $root/.cache/node" >&2
    rm -rf "$root/.cache/node"
    micromamba create --quiet --yes --prefix "$root/.cache/node" \
        --override-channels --channel conda-forge 'nodejs>=22.19,<23' >&2 ||
        fail "micromamba could not install Node.js. Mend the cause above and try again."
    hash -r
}

# act runs the GitHub action on this machine, and actionlint reads the example workflows.
install_action_tools() {
    tools=$root/.cache/actions
    [ -e "$tools/installed" ] && return
    command -v micromamba >/dev/null ||
        fail "the heavy tests need micromamba, to install act and actionlint. Install it."
    echo "Installing act and actionlint in $tools" >&2
    rm -rf "$tools"
    micromamba create --quiet --yes --prefix "$tools" \
        --override-channels --channel conda-forge act actionlint >&2 ||
        fail "micromamba could not install act and actionlint. Mend the cause above and try again."
    touch "$tools/installed"
}

# The real agents that the heavy tests drive, apart from any that the user has.
install_agents() {
    install_node
    agents=$root/.cache/agents
    cmp -s "$root/tests/rig/package.json" "$agents/installed" && return

    echo "Installing the agents in $agents" >&2
    # npm adds to a finished install, but would trust one that it was killed halfway through.
    rm "$agents/installed" 2>/dev/null || rm -rf "$agents"
    mkdir -p "$agents"
    cp "$root/tests/rig/package.json" "$agents"
    npm install --prefix "$agents" --ignore-scripts --no-package-lock --no-audit --no-fund >&2
    # These two are stubs until a script has put their native program in place.
    node "$agents/node_modules/@anthropic-ai/claude-code/install.cjs" >&2
    node "$agents/node_modules/opencode-ai/postinstall.mjs" >&2
    cp "$agents/package.json" "$agents/installed"
}

# GitHub's own description of its API, which the fake GitHub is held to. Its package unpacks to
# 400 MB, so only the one file is kept.
install_github_description() {
    package=@octokit/openapi@24.0.0
    description=$root/.cache/github
    echo "$package" | cmp -s - "$description/installed" && return

    echo "Installing GitHub's API description in $description" >&2
    install_node
    rm -rf "$description"
    mkdir -p "$description"
    archive=$description/$(cd "$description" && npm pack --silent "$package")
    tar -xzf "$archive" -C "$description" --strip-components=2 package/generated/api.github.com.json
    rm "$archive"
    echo "$package" >"$description/installed"
}

# Playwright drives the system's Chromium, and downloads no browser of its own.
install_browser() {
    for browser in chromium chromium-browser google-chrome; do
        command -v "$browser" >/dev/null && return
    done
    [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null ||
        fail "the heavy tests need Chromium on PATH. On Debian: sudo apt-get install chromium"
    echo "Installing Chromium" >&2
    apt-get update --quiet >&2 &&
        DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends \
            chromium fonts-dejavu-core >&2 ||
        fail "apt-get could not install Chromium. Mend the cause above and try again."
}

# Only the programs: each test run starts a server of its own, on a private port.
install_postgres() {
    postgres=$root/.cache/postgres
    for initdb in /usr/lib/postgresql/*/bin/initdb "$(command -v initdb)"; do
        [ -x "$initdb" ] && return
    done
    [ -e "$postgres/installed" ] && return
    echo "Installing PostgreSQL" >&2
    # Root runs the server as another user, who may be unable to read this checkout.
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        export DEBIAN_FRONTEND=noninteractive
        apt-get update --quiet >&2 && apt-get install --quiet --yes postgresql-common >&2 &&
            echo "create_main_cluster = false" >>/etc/postgresql-common/createcluster.conf &&
            apt-get install --quiet --yes --no-install-recommends postgresql >&2 ||
            fail "apt-get could not install PostgreSQL. Mend the cause above and try again."
        return
    fi
    command -v micromamba >/dev/null ||
        fail "the heavy tests need PostgreSQL's initdb on PATH. Install it, or micromamba."
    rm -rf "$postgres"
    micromamba create --quiet --yes --prefix "$postgres" \
        --override-channels --channel conda-forge postgresql >&2 ||
        fail "micromamba could not install PostgreSQL. Mend the cause above and try again."
    touch "$postgres/installed"
}

# Git LFS, and ssh-keygen to sign commits with.
install_git_tools() {
    git_tools=$root/.cache/git-tools
    PATH=$PATH:$git_tools/bin
    command -v git-lfs >/dev/null && command -v ssh-keygen >/dev/null && return
    echo "Installing Git LFS and OpenSSH" >&2
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        apt-get update --quiet >&2 &&
            DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends \
                git-lfs openssh-client >&2 ||
            fail "apt-get could not install Git LFS. Fix the cause above and try again."
        return
    fi
    command -v micromamba >/dev/null ||
        fail "the heavy tests need git-lfs and ssh-keygen on PATH. Install them, or micromamba."
    rm -rf "$git_tools"
    micromamba create --quiet --yes --prefix "$git_tools" \
        --override-channels --channel conda-forge git-lfs openssh >&2 ||
        fail "micromamba could not install Git LFS. Fix the cause above and try again."
}

# The test runners whose tests Treadle counts. Each goes on PATH. Cargo is the system's.
install_runners() {
    runners=$root/.cache/runners
    install_java_tools
    install_node
    programs="go-nocgo tox uv"
    packages="jest@30 vitest@3"
    PATH=$runners/bin:$runners/node/node_modules/.bin:$PATH
    echo "$root $programs gradle $packages" | cmp -s - "$runners/installed" && return

    command -v micromamba >/dev/null ||
        fail "the heavy tests need micromamba, to install Go, Gradle, tox and uv. Install it."
    echo "Installing the test runners in $runners" >&2
    rm -rf "$runners"
    mkdir -p "$runners/bin"
    conda="micromamba create --quiet --yes --override-channels --channel conda-forge"
    # Gradle uses the system's Java, as Maven does.
    $conda --prefix "$runners/programs" $programs >&2 &&
        $conda --prefix "$runners/gradle" --no-deps gradle >&2 ||
        fail "micromamba could not install the test runners. Mend the cause above and try again."
    # Only these go on PATH: tox comes with a Python of its own.
    for program in programs/bin/go programs/bin/tox programs/bin/uv gradle/bin/gradle; do
        ln -s "../$program" "$runners/bin"
    done
    npm install --prefix "$runners/node" --ignore-scripts --no-package-lock --no-audit --no-fund \
        $packages >&2 || fail "npm could not install $packages. Mend the cause above and try again."
    echo "$root $programs gradle $packages" >"$runners/installed"
    hash -r
}

# Maven and Gradle run offline, with Debian's builds of JUnit and of Maven's plugins.
install_java_tools() {
    absent=
    command -v javac >/dev/null || absent="$absent default-jdk-headless"
    command -v mvn >/dev/null || absent="$absent maven"
    for package in junit4 libsurefire-java libmaven-compiler-plugin-java \
        libmaven-resources-plugin-java; do
        dpkg-query --status "$package" >/dev/null 2>&1 || absent="$absent $package"
    done
    [ -z "$absent" ] && return
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
        echo "The tests of Maven and Gradle are skipped without Debian's packages:$absent" >&2
        return
    fi
    echo "Installing$absent" >&2
    apt-get update --quiet >&2 &&
        DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends \
            $absent >&2 ||
        fail "apt-get could not install$absent. Mend the cause above and try again."
}
