"""What an agent, a check and a person may do, as lines of shell.

Each `@` becomes a mark that occurs nowhere else, so that what was written can be traced. The check
passes when every file in `needs/` is satisfied: it names a path that must say "good", or one that
must be absent. So a pass can rest on any file, whether git sees it or not.
"""

from itertools import product

from hypothesis import strategies as st

FILES = {
    ".gitignore": ".env\nbuild/\ndeps/\nlib/\n",
    "code": "bad\n",
    "needs/README": "",
    "stamp": "",
    "story": "old\n",
}
COPIED = {".env": "GREETING=private-0\n"}
PATHS = [
    *("code", "story", "new", "app/main", "a folder/é"),
    *("app/lib/x", "build/notes", "build/stamp", "deps/package", ".env"),  # Ignored at first.
    *("docs/guide", "docs/api", "config.ini", "report"),  # Where a check may write.
    *("site/page", "vendor/code"),  # Perhaps in a nested repository, or in a submodule.
]
RULES = ["new", "app/", "docs/", "*.ini", "site/", "!lib/", "!.env", "*.local"]

FUNCTIONS = """\
put() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; }
add() { mkdir -p "$(dirname "$1")"; echo "$2" >>"$1"; }
need() { put "needs/$(echo "$2" | tr './ ' ___)" "$1 $2"; }
move() { mkdir -p "$(dirname "$2")"; mv "$1" "$2"; }
generate() { cat "$1" >>"$NOTES/overwritten" 2>/dev/null; put "$1" "$2"; }
"""
SETUP = "generate deps/package installed"
SUBMODULE_SETUP = "git submodule --quiet update --init"
VERDICT = """\
grep -qs good build/stamp && exit 0
cat needs/* 2>/dev/null | while read -r kind path; do
    case $kind in
        good) grep -qs good "$path" || exit 1;;
        absent) test ! -e "$path" || exit 1;;
    esac
done
"""

# What a check does before its verdict. It makes its files afresh, so no old one can sway it.
check_actions = st.sampled_from(
    [
        "generate report $$",
        "generate docs/api 'good, and generated'",
        "generate build/program $$",
        "test -e build/stamp || put build/stamp checked",
        "test -e config.ini || put config.ini template",
        "generate stamp $$",
        "put .cache/.gitignore '*'; put .cache/last $$",
        "grep -qs report .gitignore || add .gitignore report",
        "git init -q fixture; put fixture/file $$",
        "test -e vendor/.git && generate vendor/built $$",
        "git add -A",
        "git branch -f checked",
        "git checkout -q --detach",
    ]
)


def each(template, *choices):
    return st.sampled_from([template.format(*chosen) for chosen in product(*choices)])


def actions(paths, stage, clean, secrets):
    commit = f"{stage}; git commit -qm Work"
    movable = [path for path in paths if path not in COPIED]
    branches = ["main", "dev", "side"]
    kinds = [
        each("put '{0}' 'good @'; need good '{0}'", paths),
        each("put '{0}' 'good @'; need good '{0}'", paths),
        each("{} '{}' '{} @'", ["put", "add"], paths, ["good", "bad"]),
        each("rm -f '{0}'; {1} absent '{0}'", paths, ["need", ":"]),
        each("move {} '{}'", ["code", "story", "new"], movable),
        each("add {} '{}'", [".gitignore", '"$(git rev-parse --git-path info/exclude)"'], RULES),
        st.sampled_from([commit, stage, "put .gitignore build/", "rm -f .gitignore", *secrets]),
        st.sampled_from(
            [
                commit,
                f"{stage}; git commit -q --amend -m Amended",
                "git checkout -q -b feature",
                "git checkout -q --detach",
                *(f"git checkout -q {branch}" for branch in [*branches, "-"]),
                "git reset -q --hard",
                "git reset -q --soft HEAD~",
                "git stash -q",
                "git update-index --assume-unchanged code",
                clean,
            ]
        ),
        st.one_of(
            each(f"put story 'good @'; {commit}; git {{}} {{}}", ["merge", "rebase"], branches),
            each("git merge --no-edit {} {}", ["--ff", "--no-commit --no-ff"], branches),
            st.sampled_from(["git merge --abort", "git rebase --abort"]),
        ),
        st.sampled_from(
            [
                "git init -q site; put site/page 'good @'; need good site/page",
                *(
                    f"test -e {folder}/.git && (cd {folder}; {commit})"
                    for folder in ("site", "vendor")
                ),
                "test -e vendor/.git && git -C vendor checkout -q origin/next",
                "test -e vendor/.git && put vendor/code 'good @'; need good vendor/code",
            ]
        ),
        st.sampled_from(secrets),
    ]
    # `one_of` would flatten the kinds, and so favour those that have several forms.
    return st.sampled_from(range(len(kinds))).flatmap(kinds.__getitem__)


TOKEN = "GITHUB_TOKEN=@token"
agent_actions = actions(
    PATHS,
    stage="git add -A",
    clean="git clean -qfd",
    secrets=[f"put .env.local {TOKEN}", f"put deploy/key.local {TOKEN}"],
)

# A person leaves `.env` as it is, and takes care not to commit a secret.
CAREFUL_STAGE = "git add -A; git reset -q -- .env '*.local'"
person_actions = actions(
    [path for path in PATHS if path not in COPIED],
    stage=CAREFUL_STAGE,
    clean="git clean -qfd -e .env",
    secrets=["git ls-files --error-unmatch creds.local || put creds.local @private"],
)
