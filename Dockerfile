# Both stages are Debian 13, so that the binary finds the glibc that it was linked with.
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin crawlgate && strip target/release/crawlgate && mkdir /data

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /src/target/release/crawlgate /usr/local/bin/crawlgate
# The image has no shell to make the folder with.
COPY --from=build --chown=65532:65532 /data /var/lib/crawlgate
VOLUME /var/lib/crawlgate
ENV CRAWLGATE_DATA_DIR=/var/lib/crawlgate
# Mount a folder that holds crawlgate.toml here.
WORKDIR /etc/crawlgate
ENV CRAWLGATE_LISTEN=0.0.0.0:8080
EXPOSE 8080
USER 65532:65532
HEALTHCHECK --interval=30s --timeout=5s CMD ["/usr/local/bin/crawlgate", "health"]
ENTRYPOINT ["/usr/local/bin/crawlgate"]
CMD ["serve"]
