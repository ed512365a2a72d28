"""Apache Beam, kept quiet, and its options for S3."""

import logging
import threading

from oneply.storage.places import configure_store

# Importing Beam warns on the root logger of cloud libraries that oneply does not use, which also gives it a handler.
logging.root.addHandler(_silence := logging.NullHandler())
logging.disable(max(logging.WARNING, _disabled := logging.root.manager.disable))
try:
    import apache_beam as beam
    import grpc
    from apache_beam.io.aws.clients.client_options import get_client_kwargs
    from apache_beam.options import pipeline_options
    from apache_beam.options.pipeline_options import PipelineOptions, S3Options
finally:
    logging.disable(_disabled)
    logging.root.removeHandler(_silence)

__all__ = ["PipelineOptions", "beam", "configure_s3", "pipeline_options"]

_report_thread_error = threading.excepthook


def _report_unless_job_log_ended(error: threading.ExceptHookArgs) -> None:
    """Beam's thread for a job's log outlives Ctrl-C, and fails when the job server stops.

    A server that is lost in mid-job still fails `wait_until_finish`, which reads a stream of its own.
    """
    reads_job_log = error.thread and error.thread.name == "wait_until_finish_read"
    if not (reads_job_log and isinstance(error.exc_value, grpc.RpcError)):
        _report_thread_error(error)


threading.excepthook = _report_unless_job_log_ended


def configure_s3(options: PipelineOptions) -> None:
    """Hands the `--s3_*` and `--aws_*` options to s3fs."""
    client = get_client_kwargs(options, S3Options) | {"api_version": options.view_as(S3Options).s3_api_version}
    configure_store("s3", {"client_kwargs": {name: value for name, value in client.items() if value is not None}})
