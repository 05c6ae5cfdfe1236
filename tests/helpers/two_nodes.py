"""A program for two Slurm tasks, which time a transfer over loopback. Files beside it set a node's fate."""

import os
import socket
import time
from pathlib import Path

CHUNKS, CHUNK_BYTES = 5, 2**16
node, address = os.environ["SLURMD_NODENAME"], Path(f"{os.environ['SLURM_JOB_ID']}.port")
while Path(f"{node}.hangs").exists():
    Path(f"{node}.hanging").touch()
    time.sleep(0.1)
is_first = os.environ["SLURM_PROCID"] == "0"
if is_first:
    with socket.create_server(("127.0.0.1", 0)) as server:
        address.symlink_to(str(server.getsockname()[1]))  # appears whole or not at all
        link, _ = server.accept()
else:
    while not address.is_symlink():
        time.sleep(0.02)
    link = socket.create_connection(("127.0.0.1", int(address.readlink().name)))
seconds = []
for _ in range(CHUNKS):
    began = time.monotonic()
    time.sleep(0.2 if Path(f"{node}.slow").exists() else 0.05)
    link.sendall(bytes(CHUNK_BYTES))
    assert len(link.recv(CHUNK_BYTES, socket.MSG_WAITALL)) == CHUNK_BYTES
    seconds.append(time.monotonic() - began)
if is_first:
    print(f"rate\n{CHUNK_BYTES / sorted(seconds)[CHUNKS // 2] / 1e6}")
