"""Chooses the sources of a model."""

from monitor.config.root import Config
from monitor.sources.databases.connections import Connections
from monitor.sources.files.location import Location
from monitor.sources.files.source import FileSource
from monitor.sources.projection import Projection, Side
from monitor.sources.source import Source


def open_sources(
    name: str, config: Config, connections: Connections
) -> tuple[Source, Source | None]:
    """The model's predictions, and its labels unless they are inline. Reads nothing yet."""
    model = config.models[name]

    def open_side(side: Side) -> Source:
        projection = Projection(name, model, side)
        if projection.rows.path is not None:
            return FileSource(projection, Location(projection.rows.path, projection.rows.endpoint))
        from monitor.sources.databases.source import DatabaseSource

        return DatabaseSource(projection, connections, config.interval_of(name))

    if model.labels.inline:
        return open_side("predictions"), None
    return open_side("predictions"), open_side("labels")
