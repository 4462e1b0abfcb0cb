"""The kinds of panel and variable that the dashboards share."""

from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = kinds.DataSourceRef("prometheus", "${datasource}")
# Grafana takes a query's minimum step for the scrape interval. Its own guess, 15s, leaves rates empty at 1m.
_SLOWEST_SCRAPE = "1m"


def board(name: str, title: str, *variables) -> dashboard.Dashboard:
    source = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    siblings = (
        dashboard.DashboardLink("ontarget")
        .type(models.DashboardLinkType.DASHBOARDS)
        .tags(["ontarget"])
    )
    return (
        dashboard.Dashboard(f"ontarget / {title}")
        .uid(f"ontarget-{name}")
        .tags(["ontarget"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(siblings.keep_time(True))
        .variables([source, *variables])
    )


def choice(label: str, series: str) -> dashboard.QueryVariable:
    """A variable for one value of a label."""
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def choices(label: str, series: str) -> dashboard.QueryVariable:
    """A variable for any values of a label, and at first all."""
    everything = models.VariableOption(text="All", value="$__all")
    return choice(label, series).multi(True).include_all(True).all_value(".+").current(everything)


def once(series: str, *labels: str) -> str:
    """Replicas export the same figures, so take each from one of them."""
    return f"max by ({', '.join(labels)}) ({series})" if labels else f"max({series})"


def style(**properties) -> list[models.DynamicConfigValue]:
    """Overrides for a field. `custom_lineWidth` stands for Grafana's `custom.lineWidth`."""
    return [
        models.DynamicConfigValue(name.replace("_", "."), value)
        for name, value in properties.items()
    ]


def colour(name: str) -> dict[str, str]:
    return {"mode": "fixed", "fixedColor": name}


def queries(by_legend: dict[str, str]) -> list[prometheus.Dataquery]:
    return [
        _query(expression).ref_id(letter).legend_format(legend).range()
        for letter, (legend, expression) in zip(ascii_uppercase, by_legend.items(), strict=False)
    ]


def _query(expression: str) -> prometheus.Dataquery:
    query = prometheus.Dataquery().datasource(SOURCE).expr(expression)
    return query.interval(_SLOWEST_SCRAPE) if "$__rate_interval" in expression else query


def described(panel, title: str, description: str, width: int, height: int):
    return panel.title(title).description(description).datasource(SOURCE).span(width).height(height)


def graph(
    title: str, description: str, unit: str, lines: dict[str, str], width: int = 12
) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST)
    return (
        described(timeseries.Panel(), title, description, width, 8)
        .targets(queries(lines))
        .unit(unit)
        .line_width(2)
        .show_points(kinds.VisibilityMode.NEVER)
        .legend(legend.placement(kinds.LegendPlacement.BOTTOM))
        .tooltip(
            common.VizTooltipOptions()
            .mode(kinds.TooltipDisplayMode.MULTI)
            .sort(kinds.SortOrder.NONE)
        )
    )


def number(
    title: str, description: str, expression: str, colours: tuple[str, str], width: int = 4
) -> stat.Panel:
    """One figure, in the first colour below 1 and the second from there."""
    steps = [models.Threshold(None, colours[0]), models.Threshold(1, colours[1])]
    return (
        described(stat.Panel(), title, description, width, 4)
        .targets([query.instant() for query in queries({title: expression})])
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .no_value("no data")
    )


def listing(
    title: str, description: str, columns: dict[str, str], width: int = 24, height: int = 8
) -> table.Panel:
    """A table with a row for each set of labels, and a column for each query."""
    fields = [f"Value #{letter}" for letter in ascii_uppercase] if len(columns) > 1 else ["Value"]
    names = {
        "excludeByName": {"Time": True},
        "renameByName": dict(zip(fields, columns, strict=False)),
    }
    return (
        described(table.Panel(), title, description, width, height)
        .targets([query.instant().format(PromQueryFormat.TABLE) for query in queries(columns)])
        .with_transformation(models.DataTransformerConfig("merge", options={}))
        .with_transformation(models.DataTransformerConfig("organize", options=names))
    )


def sorted_by(panel: table.Panel, column: str, *, descending: bool) -> table.Panel:
    return panel.sort_by([common.TableSortByFieldState().display_name(column).desc(descending)])
