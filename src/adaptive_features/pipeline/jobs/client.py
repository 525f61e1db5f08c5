"""Have one job run: `python client.py FOLDER SOCKET THREADS STAGE NAME`.

It imports next to nothing, since its start is what a job costs.
"""

import _signal
import _socket
import os
import sys

if __name__ == "__main__":
    if "SLURM_JOB_ID" in os.environ:  # the SLURM job must last while a user's handler saves
        _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
    os.chdir(sys.argv[1])  # a socket's path must be short
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(sys.argv[2])
    request = "\0".join(sys.argv[3:]).encode()
    output = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, (1).to_bytes(4, sys.byteorder))
    connection.sendmsg([request], [output])
    answer = connection.recv(1)
    sys.exit(answer[0] if answer else "the job was killed, perhaps for lack of memory")
