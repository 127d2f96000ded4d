# From the root of a checkout: docker build --file deploy/Dockerfile --tag tenure .

FROM node:20-bookworm-slim AS build
WORKDIR /source
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN node scripts/build.js

FROM node:20-bookworm-slim
WORKDIR /opt/tenure
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --omit=dev --cache /tmp/npm && rm -rf /tmp/npm
COPY --from=build /source/dist dist
RUN ln -s /opt/tenure/dist/cli/main.js /usr/local/bin/tenure
RUN install -d -o 1000 -g 1000 -m 0700 /var/lib/tenure

# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
VOLUME /var/lib/tenure
WORKDIR /var/lib/tenure
EXPOSE 2379 2380 2381
# No shell and no npm stands between a signal and the member.
ENTRYPOINT ["tenure"]
CMD ["serve"]
