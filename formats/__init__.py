"""An adapter for each input format, under the name that `irdump formats` lists."""
