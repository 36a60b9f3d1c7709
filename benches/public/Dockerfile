FROM ann-benchmarks

COPY ann_benchmarks/algorithms/warpwalk/warpwalk-*.whl /opt/
RUN pip install --no-cache-dir /opt/warpwalk-*.whl
