"""The steps that the service and `weightd.Model` share. None of them knows of HTTP or SQL."""
