# On each machine, with an output folder that they share:
# accelerate launch --config_file recipes/accelerate/several_machines.yaml \
#     --machine_rank RANK --main_process_ip ADDRESS_OF_RANK_0 --num_processes GPUS_IN_ALL \
#     -m hf_noisysent train DATA --output-dir out
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 16
main_process_port: 29500
rdzv_backend: static
same_network: true
