"""`tallymark.within` in a Django project."""

import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from callers import OnDjango, django_database
from conftest import ROOT, run
from django.db import OperationalError, connection, connections, transaction
from django.test.utils import CaptureQueriesContext
from tallymark import Store, within

MODELS = """
from django.db import models

class Order(models.Model):
    customer = models.TextField()
    invoice = models.TextField()
"""

TESTS = """
import tallymark
from django.db import connection, transaction
from django.test import TestCase

from .checkout import checkout, store
from .models import Order

class Checkout(TestCase):
    def setUp(self):
        self.assertEqual(connection.Database.__name__, "DRIVER")
        store.init("seats", 3)

    def test_only_a_committed_order_has_units_and_a_number(self):
        with self.assertRaises(TimeoutError), transaction.atomic():
            checkout("Ann", {"seats": 3})
            raise TimeoutError
        checkout("Bo", {"seats": 2})
        with self.assertRaises(tallymark.Refused):
            checkout("Cy", {"seats": 2})
        checkout("Di", {"seats": 1})
        orders = Order.objects.order_by("id").values_list("customer", "invoice")
        self.assertEqual(list(orders), [("Bo", "INV-000001"), ("Di", "INV-000002")])
        self.assertEqual(store.stock("seats").completed, 3)

    test_the_next_test_begins_afresh = test_only_a_committed_order_has_units_and_a_number
"""

MIGRATION = """
import tallymark
from django.db import migrations

class Migration(migrations.Migration):
    operations = [migrations.RunSQL(tallymark.postgres_sql())]
"""

MANAGE = """
import sys, django
from django.core.management import call_command
if "DRIVER" == "psycopg2":
    sys.modules["psycopg"] = None
django.setup()
call_command("test", "shop", interactive=False)
"""


@pytest.fixture
def app(postgres_url):
    yield OnDjango(postgres_url)
    connections.close_all()


@pytest.mark.parametrize(
    ("driver", "options", "migrates"),
    [
        ("psycopg", {}, False),
        ("psycopg", {"server_side_binding": True, "prepare_threshold": 0}, False),
        ("psycopg2", {}, True),
    ],
)
def test_the_manuals_checkout_under_djangos_test_runner(
    postgres_url, monkeypatch, driver, options, migrates
):
    [checkout] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/postgres.md").read_text(), re.S)
    database = django_database(postgres_url) | {"OPTIONS": options}
    files = {
        "settings.py": f"DATABASES = {dict(default=database)}\n"
        f"INSTALLED_APPS = {['shop'] + ['tables'] * migrates}\n"
        "DEFAULT_AUTO_FIELD = 'django.db.models.BigAutoField'\n",
        "manage.py": MANAGE,
        "shop/__init__.py": "",
        "shop/models.py": MODELS,
        "shop/checkout.py": checkout,
        "shop/tests.py": TESTS,
        "tables/migrations/__init__.py": "",
        "tables/migrations/0001_initial.py": MIGRATION,
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text.replace("DRIVER", driver))
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "settings")
    assert "Found 2 test(s)" in run(sys.executable, "manage.py")


def test_a_change_costs_two_statements_and_a_plain_next_one(app, postgres_url):
    Store(postgres_url).init("seats", 5)
    with transaction.atomic():
        within(connection).next("invoice")
    with transaction.atomic(), CaptureQueriesContext(connection) as statements:
        within(connection).reserve("seats", 1)
        within(connections["default"]).hold("order", {"seats": 2})
        assert len(statements) == 4
        assert within(connection).next("invoice") == 2
    assert len(statements) == 5


def test_a_block_that_catches_a_database_error_does_not_seem_to_commit(app, postgres_url):
    outside, committed = Store(postgres_url), []
    outside.next("invoice")
    with transaction.atomic():
        app.execute(connection, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        transaction.on_commit(lambda: committed.append("order"))
        outside.next("invoice")
        with pytest.raises(OperationalError):
            within(connection).next("invoice")
        with pytest.raises(transaction.TransactionManagementError):
            within(connection).next("invoice")
    with transaction.atomic():
        assert within(connection).next("invoice") == 3 and committed == []


def test_threads_share_one_store_and_each_has_its_own_transaction(app, postgres_url):
    Store(postgres_url).next("other")
    store, is_locked = within(connection), threading.Event()

    def wait_for_the_lock():
        assert is_locked.wait(60)
        with app.transaction():
            return store.next("invoice")

    with ThreadPoolExecutor() as threads, transaction.atomic():
        waiter = threads.submit(wait_for_the_lock)
        assert store.next("invoice") == 1
        is_locked.set()
        while not app.execute(connection, "SELECT 1 FROM pg_locks WHERE NOT granted").fetchone():
            assert not waiter.done()
        assert store.next("invoice") == 2
    assert waiter.result() == 3


def test_another_kind_of_database_is_refused(app):
    with pytest.raises(TypeError, match="needs PostgreSQL, not sqlite"):
        within(connections["sqlite"]).next("invoice")
