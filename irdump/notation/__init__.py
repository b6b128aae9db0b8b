"""The text notation, which emitters, reports and the `format_*` calls share."""
