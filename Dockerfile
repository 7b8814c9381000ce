FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unknown
RUN make build VERSION="$VERSION" && install -d /image/data && install -d -m 1777 /image/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build --chown=10001:10001 /image/ /
COPY --from=build /src/bin/baton /usr/bin/baton
COPY deploy/container.xml /etc/baton/activemq.xml
ENV ACTIVEMQ_DATA=/data PATH=/usr/bin
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 61616 61613 8161
ENTRYPOINT ["baton"]
CMD ["start", "/etc/baton/activemq.xml", "--admin", "0.0.0.0:8161"]
