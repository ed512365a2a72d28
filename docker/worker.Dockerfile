# A label worker for Dataflow, Flink and Spark. Build it from the repository's root:
#   docker build --platform linux/amd64 -f docker/worker.Dockerfile -t IMAGE .
# The Python and Beam versions must be those of the machine that launches the job.
ARG PYTHON_VERSION=3.11
ARG BEAM_VERSION=2.78.0
FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION}

COPY . /opt/oneply
RUN pip install --no-cache-dir --constraint /opt/oneply/constraints.txt "/opt/oneply[gcp,aws]"

# This picks the fastest official build that runs on the building machine, so build on a processor like the workers'.
ENV ONEPLY_CACHE=/opt/oneply-cache
RUN oneply stockfish install
