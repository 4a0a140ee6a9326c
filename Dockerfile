FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /built

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /built/bin/objload /usr/local/bin/
USER nobody
ENTRYPOINT ["objload"]
