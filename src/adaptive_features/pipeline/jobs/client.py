"""Have one job run: `python client.py FOLDER SOCKET THREADS STAGE NAME`.

It imports next to nothing, since its start is what a job costs.
"""

import _signal
import _socket
import posix
import sys

if __name__ == "__main__":
    if b"SLURM_JOB_ID" in posix.environ:  # the SLURM job must last while a user's handler saves
        _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
    posix.chdir(sys.argv[1])  # a socket's path must be short
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(sys.argv[2])
    request = "\0".join(sys.argv[3:]).encode()
    output = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, (1).to_bytes(4, sys.byteorder))
    connection.sendmsg([request], [output])
    if answer := connection.recv(1):
        posix._exit(answer[0])
    sys.exit("the job was killed, perhaps for lack of memory")
