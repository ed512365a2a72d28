"""The board in the browser: a server without state, and the page that it serves from `page/`."""
