"""A file that holds ROS messages.

The libraries only play a bag from its start, and a shard may begin anywhere. So their indexes are asked once
where each message lies, and it is later fetched from there. No file stays open, so threads and forks share nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ...plumbing.errors import BeamsimError
from ...plumbing.extras import import_extra

MAX_BYTES = 1 << 30  # Of a message or a chunk.


def library(module: str) -> Any:
    return import_extra(module, "ros", "Reading a bag")


class Topic(NamedTuple):
    type: str  # As ROS 2 spells it: sensor_msgs/msg/Image.
    encoding: str  # "ros1", "cdr", or one that isn't ROS's.


class Entry(NamedTuple):
    topic: str
    logged: int  # Nanoseconds, on the recorder's clock.
    place: Any  # For `Storage.fetch`.
    head: bytes  # The message's first bytes.


class Storage(ABC):
    repair: ClassVar[str]

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def topics(self) -> dict[str, Topic]:
        """Those that have messages."""

    @abstractmethod
    def entries(self, head_sizes: Mapping[str, int]) -> Iterator[Entry]:
        """Every message of these topics, of which only so many bytes are read."""

    @abstractmethod
    def fetch(self, place: Any) -> Any:
        """One message's bytes."""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """For any use of it. Broken bytes make the libraries raise nearly any exception."""
        try:
            yield
        except BeamsimError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.filename:
                raise BeamsimError(
                    f"{self.path}: {error.strerror}. Check the path and its permissions."
                ) from error
            cause = (str(error) or type(error).__name__).splitlines()[0][:80].rstrip(".")
            raise BeamsimError(
                f"{self.path}: the bag is damaged, cut short or not indexed ({cause}). Copy it again, or {self.repair}."
            ) from error


class Sqlite(Storage):
    """A place is a row's id."""

    repair = "mend it with sqlite3's `.recover`"

    def topics(self) -> dict[str, Topic]:
        with self._database() as database:
            rows = database.execute(
                "SELECT name, type, serialization_format FROM topics WHERE id IN (SELECT topic_id FROM messages)"
            )
            return {name: Topic(ros2_name(type), encoding) for name, type, encoding in rows}

    def entries(self, head_sizes: Mapping[str, int]) -> Iterator[Entry]:
        with self._database() as database:
            topics = dict(database.execute("SELECT id, name FROM topics"))
            for id, topic_id, logged in database.execute("SELECT id, topic_id, timestamp FROM messages"):
                if (topic := topics.get(topic_id, "")) in head_sizes:
                    yield Entry(topic, logged, id, self._read(database, id, head_sizes[topic]))

    def fetch(self, place: int) -> bytes:
        with self._database() as database:
            return self._read(database, place, MAX_BYTES)

    def _read(self, database: Any, id: int, size: int) -> bytes:
        with database.blob_open("main", "messages", "data", id, writeable=False) as blob:
            return blob.read(min(size, blob.length()))

    def _database(self) -> Any:
        apsw = library(
            "apsw"
        )  # As rosbags uses: its SQLite reads large messages faster than many systems' own.
        self.path.open("rb").close()  # SQLite doesn't say why it can't open a file.
        # Immutable, so that nothing is locked or written beside it.
        return closing(
            apsw.Connection(
                f"{self.path.as_uri()}?immutable=1", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
            )
        )


def ros2_name(type: str) -> str:
    package, _, name = type.replace("/msg/", "/").partition("/")
    return f"{package}/msg/{name}" if name else type
