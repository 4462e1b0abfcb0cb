"""Chooses the sources of a model."""

from monitor.config.frames import Frame
from monitor.config.root import Config
from monitor.sources.databases.connections import Connections
from monitor.sources.files.location import Location
from monitor.sources.files.source import FileSource
from monitor.sources.projection import Projection, projections
from monitor.sources.source import Source


def open_sources(name: str, config: Config, connections: Connections) -> list[Source]:
    """The model's predictions, then each label source unless inline. Reads nothing yet."""
    model = config.models[name]

    def open_source(projection: Projection) -> Source:
        if isinstance(projection.rows.path, Frame):
            from monitor.sources.frames import FrameSource

            return FrameSource(projection, projection.rows.path)
        if projection.rows.path is not None:
            location = Location(projection.rows.path, projection.rows.endpoint)
            if projection.rows.query is None:
                return FileSource(projection, location)
            from monitor.sources.files.query import FileQuerySource

            return FileQuerySource(projection, location)
        from monitor.sources.databases.source import DatabaseSource

        return DatabaseSource(projection, connections, config.interval_of(name))

    return [open_source(projection) for projection in projections(name, model)]
