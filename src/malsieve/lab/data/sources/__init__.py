"""The forms that data comes in. Each is read into an Arrow table with the columns of `columns.tidy`."""
