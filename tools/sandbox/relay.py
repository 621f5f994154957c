"""Passes bytes between two local sockets, after an optional delay.

Usage: relay LISTEN TARGET [ROUND_TRIP_SECONDS]. An address is a loopback port,
or the path of a Unix socket, which is how the real node's network namespace
reaches the API server.
"""

import asyncio
import contextlib
import sys


async def _pump(reader, writer, delay):
    loop, queue = asyncio.get_running_loop(), asyncio.Queue()

    async def receive():
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 18):
                queue.put_nowait((loop.time() + delay, data))
        queue.put_nowait((loop.time() + delay, b""))

    receiving = asyncio.create_task(receive())
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while True:
            due, data = await queue.get()
            await asyncio.sleep(due - loop.time())
            if not data:
                break
            writer.write(data)
            await writer.drain()
    receiving.cancel()


async def main(listen, target, round_trip="0"):
    async def serve(client_reader, client_writer):
        await asyncio.sleep(float(round_trip))  # what a TCP handshake would cost
        try:
            if target.isdigit():
                reader, writer = await asyncio.open_connection("127.0.0.1", target)
            else:
                reader, writer = await asyncio.open_unix_connection(target)
        except OSError:
            client_writer.close()
            return
        await asyncio.gather(
            _pump(client_reader, writer, float(round_trip) / 2),
            _pump(reader, client_writer, float(round_trip) / 2),
        )

    if listen.isdigit():
        server = await asyncio.start_server(serve, "127.0.0.1", listen)
    else:
        server = await asyncio.start_unix_server(serve, listen)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
