"""Signing in to MySQL, with and without TLS."""

import pytest

from monitor.core.errors import UserError
from testbed.mirror import Mirror


def session_status(url, name):
    connections = Mirror({"source": "app", "table": "t"}, url=url).connections
    with connections.session("app") as session:
        [(_, value)] = session.rows(f"SHOW SESSION STATUS LIKE '{name}'")
    connections.close()
    return value


@pytest.mark.parametrize(("option", "encrypted"), [("ssl=true", True), ("ssl=false", False)])
def test_a_first_sign_in_with_the_default_kind_of_password(mysql, option, encrypted):
    name = mysql.url.rpartition("/")[2]
    user = name[:30]
    mysql.run(f"CREATE USER {user} IDENTIFIED WITH caching_sha2_password BY 'correct-horse'")
    mysql.run(f"GRANT SELECT ON {name}.* TO {user}")
    url = mysql.url.replace("root@", f"{user}:correct-horse@")
    assert bool(session_status(f"{url}?{option}", "Ssl_cipher")) == encrypted


def test_tls_that_was_asked_for_is_not_dropped(mariadb):
    with pytest.raises(UserError, match="SSL is required"):
        session_status(f"{mariadb.url}?ssl=true", "Ssl_cipher")


def test_another_value_for_ssl_is_refused(mariadb):
    with pytest.raises(UserError, match="must be true or false"):
        session_status(f"{mariadb.url}?ssl=verify", "Ssl_cipher")


def test_the_session_is_read_only(mysql):
    connections = Mirror({"source": "app", "table": "t"}, url=mysql.url).connections
    assert connections.scalar("app", "SELECT @@transaction_read_only") == 1
