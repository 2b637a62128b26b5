"""The plugin protocol, the discovery of backends, and the choice that `auto` makes."""
