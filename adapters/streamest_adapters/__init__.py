"""Everything that touches the world: brokers, files, terminals and browsers."""
