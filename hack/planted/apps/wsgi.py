"""Asks PostgreSQL, and answers after ?ms= milliseconds. It takes $WARM_UP seconds to load."""
import os
import time
import urllib.parse

import psycopg2

time.sleep(float(os.environ.get("WARM_UP", 0)))
database = psycopg2.connect(host="postgres", user="postgres")
database.autocommit = True


def app(environ, start_response):
    with database.cursor() as cursor:
        cursor.execute("select 1")
    time.sleep(int(dict(urllib.parse.parse_qsl(environ["QUERY_STRING"])).get("ms", 0)) / 1000)
    start_response("200 OK", [("Content-Length", "3")])
    return [b"ok\n"]
