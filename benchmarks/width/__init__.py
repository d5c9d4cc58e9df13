"""The jobs of the width tables: everything that users call, at three sizes."""
