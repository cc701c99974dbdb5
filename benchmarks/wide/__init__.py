"""One benchmark of every command, Python call and console page, each beside a peer."""
