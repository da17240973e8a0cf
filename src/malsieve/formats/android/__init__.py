"""Android apps, read as the platform reads them. `app.read_app` is the way in."""
