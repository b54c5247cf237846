"""Usage: slow_link.py SERVER_PORT. A loopback relay that behaves as a slow link. It prints the port that it listens on.

Its connections share one rate in each direction.
"""

import asyncio
import sys
import time

BYTES_PER_SECOND = 100_000_000 / 8
ROUND_TRIP_SECONDS = 0.02


class Direction:
    def __init__(self) -> None:
        self.free_at = 0.0

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(32)

        async def send() -> None:
            while data := await reader.read(65536):
                self.free_at = max(self.free_at, time.monotonic()) + len(data) / BYTES_PER_SECOND
                await in_flight.put((self.free_at + ROUND_TRIP_SECONDS / 2, data))
            await in_flight.put((0, b""))

        sender = asyncio.create_task(send())
        try:
            while (packet := await in_flight.get())[1]:
                await asyncio.sleep(max(0, packet[0] - time.monotonic()))
                writer.write(packet[1])
                await writer.drain()
        except ConnectionError:
            pass
        sender.cancel()
        writer.close()


async def main(server_port: int) -> None:
    up = Direction()
    down = Direction()

    async def relay(client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter) -> None:
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", server_port)
        await asyncio.gather(up.carry(client_reader, server_writer), down.carry(server_reader, client_writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
