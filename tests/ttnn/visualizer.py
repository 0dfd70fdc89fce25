"""Drives the real ttnn-visualizer, which must be on PYTHONPATH.

Usage: visualizer.py answer REPORT FOLDER ROUTE...   writes FOLDER/N.json, prints each one's seconds
       visualizer.py serve REPORT                    serves on loopback, and prints the address
"""

import logging
import os
import sys
import tempfile
import time
from pathlib import Path


def open_report(report, home):
    """The application, and the query that selects the report in it."""
    os.environ.update(
        HOME=home,
        APP_DATA_DIRECTORY=home,
        FLASK_ENV="production",
        USE_WEBSOCKETS="false",
        USAGE_RECORDING_DISABLED="true",
    )
    from ttnn_visualizer.app import create_app

    logging.disable(logging.WARNING)
    app = create_app(
        {"SQLALCHEMY_DATABASE_URI": f"sqlite:///{home}/sessions.db"}
        | {"LOCAL_DATA_DIRECTORY": report.parent, "USE_WEBSOCKETS": False}
    )
    # It would ask the internet.
    app.view_functions["api.get_latest_version"] = lambda: ("null", 200)
    with app.app_context():
        try:
            from ttnn_visualizer.instances import create_instance_from_local_paths
        except ImportError:
            from ttnn_visualizer.sessions import update_tab_session

            update_tab_session("tab", report_name=report.name)
            return app, "tabId=tab"
        return app, f"instanceId={create_instance_from_local_paths(str(report), None).instance_id}"


def answer(app, selection, folder, routes):
    folder.mkdir(exist_ok=True)
    client = app.test_client()
    client.get(f"/api/devices?{selection}")  # Its first request also sets things up.
    for number, route in enumerate(routes):
        start = time.perf_counter()
        response = client.get(f"/api/{route}{'&' if '?' in route else '?'}{selection}")
        body = response.get_data()
        print(time.perf_counter() - start)
        if response.status_code != 200:
            sys.exit(f"{route}: {response.status} {body[:300]}")
        (folder / f"{number}.json").write_bytes(body)


def serve(app, selection):
    from werkzeug.serving import make_server

    server = make_server("127.0.0.1", 0, app, threaded=True)
    print(f"http://127.0.0.1:{server.port}/PAGE?{selection}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        opened = open_report(Path(sys.argv[2]).resolve(), scratch)
        if sys.argv[1] == "serve":
            serve(*opened)
        else:
            answer(*opened, Path(sys.argv[3]), sys.argv[4:])
