"""Have one job run: `python client.py FOLDER SOCKET THREADS STAGE NAME`.

It imports next to nothing, since its start is what a job costs.
"""

import _signal
import _socket
import posix
import sys


def status_of_job(address: str, request: list[str], log: int) -> int:
    """Wait while the server at this `address` runs it. The job ends if this process does."""
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(address)
        output = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, log.to_bytes(4, sys.byteorder))
        connection.sendmsg(["\0".join(request).encode()], [output])
        answer = connection.recv(1)
    finally:
        connection.close()
    if not answer:
        posix.write(log, b"the job was killed, perhaps for lack of memory\n")
    return answer[0] if answer else 1


if __name__ == "__main__":
    if b"SLURM_JOB_ID" in posix.environ:  # the SLURM job must last while a user's handler saves
        _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
    posix.chdir(sys.argv[1])  # a socket's path must be short
    posix._exit(status_of_job(sys.argv[2], sys.argv[3:], log=1))
