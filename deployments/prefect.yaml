# Deploys the flows to a work pool whose workers have prefect-outliers installed.
# Put in your own absolute paths (a worker deletes each run's working directory), then:
#
#   prefect work-pool create outliers --type process
#   prefect deploy --all --prefect-file deployments/prefect.yaml
#   prefect worker start --pool outliers

name: prefect-outliers

# The entrypoints are installed modules, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

definitions:
  pool: &pool
    name: outliers

deployments:
  - name: nightly
    description: Checks every column of yesterday's table, beside the nights before it.
    entrypoint: prefect_outliers.flows.outliers.detect_outliers
    work_pool: *pool
    schedules:
      - cron: "0 2 * * *"
        timezone: Europe/London
    parameters:
      # {date-1} is the day before the scheduled one, in its zone. Prefect would consume double braces.
      source: "/data/deliveries/{date-1}"
      out: "/data/checked/{date-1}"
      split: true

  - name: accept
    description: Accepts a night's incidents or flagged rows. Fill in the run form.
    entrypoint: prefect_outliers.flows.reviewing.accept_findings
    work_pool: *pool
    parameters:
      out: "/data/checked/{date}"

  - name: on-demand
    description: Checks any table. Fill in the run form.
    entrypoint: prefect_outliers.flows.outliers.detect_outliers
    work_pool: *pool

  - name: on-event
    description: Judges a table by a saved model when a table.landed event names it.
    entrypoint: prefect_outliers.flows.outliers.score_outliers
    work_pool: *pool
    parameters:
      model: /data/checked/reference
    triggers:
      - type: event
        expect: [table.landed]
        match:
          prefect.resource.id: table.deliveries
        parameters:
          source: "{{ event.payload.source }}"
          out: "{{ event.payload.out }}"
