"""Other tools' formats and flags: ynh, Ralph bundles, Squad and srt."""
