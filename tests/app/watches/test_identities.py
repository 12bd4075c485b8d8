from treadle.adapters.sandbox import key_files
from treadle.app.watches.identities import acting_as


def test_a_roles_sandbox_hides_the_key_of_every_app(tmp_path):
    keys = {app: tmp_path.resolve() / f"{app}.pem" for app in ("APP", "DOCS_APP", "API_APP")}
    environment = {"TREADLE_DOCS_APP_ID": "1"}
    for app, key in keys.items():
        key.touch()
        environment[f"TREADLE_{app}_PRIVATE_KEY_FILE"] = str(key)
    assert set(key_files(acting_as("docs", environment), ())) == set(keys.values())
