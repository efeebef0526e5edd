# From the top of the repository: docker build -f examples/kubernetes/Dockerfile -t tallymark .

FROM rust:1.91-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path adapters/cli --root /usr/local

# It has the C library and the system's root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /usr/local/bin/tallymark /usr/local/bin/tallymark
# Kubernetes can check runAsNonRoot only against a number.
USER 65532:65532
# With no home there is no default store, which would vanish with the container and repeat its values.
ENV HOME=none
EXPOSE 18001
ENTRYPOINT ["/usr/local/bin/tallymark"]
CMD ["serve", "--listen", "0.0.0.0"]
