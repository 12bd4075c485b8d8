"""A promotion: merge a track's branch aside, check the result, and only then move the branch."""
