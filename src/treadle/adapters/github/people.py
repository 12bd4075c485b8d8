"""Who may tell a watch what to do: those who can write to the repository."""

from urllib.parse import quote

from msgspec import Struct

from treadle.adapters.github.errors import Refused
from treadle.adapters.github.repositories import Repository


class User(Struct):
    login: str


class _Access(Struct):
    permission: str


def login_of(user: User | None) -> str:
    """GitHub names nobody for an account that was deleted."""
    return user.login if user else "a deleted account"


class Writers:
    """Each person is asked about once, so make a new one for each look at the board."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._known: dict[str, bool] = {}

    async def include(self, user: User | None) -> bool:
        if user and user.login not in self._known:
            self._known[user.login] = await self._ask(user.login)
        return user is not None and self._known[user.login]

    async def _ask(self, login: str) -> bool:
        path = f"{self._repository.path}/collaborators/{quote(login, safe='')}/permission"
        try:
            access = await self._repository.client.get(path, _Access)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            await self._repository.facts()  # Lost access looks the same as an unknown user.
            return False
        return access.permission in ("admin", "write")
