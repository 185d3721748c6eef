"""The web console: a module for each page, over the services and schemas of the API."""
