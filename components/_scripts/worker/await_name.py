"""Wait until a NIM worker can resolve its head's name.

Any edit of this file restarts users' NIM workers, so it imports no sibling.
"""

import os
import socket
import time

if __name__ == "__main__":
    while True:
        try:
            socket.getaddrinfo(os.environ["HOST"], None)
            break
        except OSError as error:
            print(f"{os.environ['HOST']}: {error}", flush=True)
            time.sleep(2)
