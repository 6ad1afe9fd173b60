"""An HTTP server for models: `create_app` to mount in a service, `serve` to run on its own."""

from leaves_py.runtime.extras import needs

with needs("serve"):
    from leaves_py.serving.app import create_app
    from leaves_py.serving.files import ModelFiles
    from leaves_py.serving.workers import serve

__all__ = ["ModelFiles", "create_app", "serve"]
