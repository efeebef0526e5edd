"""Applications with transactions of their own: on psycopg, on Django and on SQLAlchemy.

`transaction()` gives what `tallymark.within` takes, on a connection of the calling thread's own.
"""

from contextlib import contextmanager

import django.db
import psycopg
import sqlalchemy
from django.conf import settings
from django.db import transaction
from sqlalchemy.orm import Session


def django_database(url):
    it = psycopg.conninfo.conninfo_to_dict(url)
    place = {"HOST": it["host"], "PORT": it["port"], "USER": it["user"], "NAME": it["dbname"]}
    return {"ENGINE": "django.db.backends.postgresql", **place}


def sqlalchemy_url(url, driver="psycopg"):
    return f"postgresql+{driver}:{url.partition(':')[2]}"


class OnPsycopg:
    error = psycopg.OperationalError
    remedy = "connection.transaction"

    def __init__(self, url):
        self.url = url

    @contextmanager
    def transaction(self):
        with self.autocommit() as connection, connection.transaction():
            yield connection

    def autocommit(self):
        return psycopg.connect(self.url, autocommit=True)

    def savepoint(self, connection):
        return connection.transaction()

    def execute(self, connection, statement):
        return connection.execute(statement)

    def cause(self, error):
        return error


class OnDjango:
    error = django.db.OperationalError
    remedy = "transaction.atomic"

    def __init__(self, url):
        if not settings.configured:
            in_memory = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
            settings.configure(DATABASES={"default": django_database(url), "sqlite": in_memory})
            django.setup()

    @contextmanager
    def transaction(self):
        with self.autocommit() as connection, transaction.atomic():
            yield connection

    @contextmanager
    def autocommit(self):
        try:
            yield django.db.connection
        finally:
            django.db.connection.close()

    def savepoint(self, _connection):
        return transaction.atomic()

    def execute(self, connection, statement):
        return connection.cursor().execute(statement)

    def cause(self, error):
        return error.__cause__


class OnSqlAlchemy:
    error = sqlalchemy.exc.OperationalError
    remedy = "isolation level"

    def __init__(self, url):
        self.engine = sqlalchemy.create_engine(sqlalchemy_url(url), poolclass=sqlalchemy.NullPool)

    @contextmanager
    def transaction(self):
        with Session(self.engine) as session, session.begin():
            yield session

    def autocommit(self):
        return self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def savepoint(self, session):
        return session.begin_nested()

    def execute(self, session, statement):
        return session.execute(sqlalchemy.text(statement))

    def cause(self, error):
        return error.orig
