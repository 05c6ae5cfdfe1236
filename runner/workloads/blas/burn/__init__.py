"""The burn: GEMMs at full power, with every result checked."""
