# Puts weir.toml, from beside this file, in force. A second run changes nothing.
#
#   WEIR_URL=https://waf.example:9443 WEIR_TOKEN=... ansible-playbook ansible.yml
- name: Configure Weir
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Apply the configuration
      ansible.builtin.uri:
        url: "{{ lookup('env', 'WEIR_URL') }}/api/v1/config?comment=Ansible"
        method: PUT
        src: "{{ playbook_dir }}/weir.toml"
        headers:
          Authorization: "Bearer {{ lookup('env', 'WEIR_TOKEN') }}"
          Content-Type: application/toml
        ca_path: "{{ lookup('env', 'WEIR_CACERT') or omit }}"
        use_proxy: false
        # A new rule set takes a while to compile.
        timeout: 600
      register: outcome
      changed_when: outcome.json.changed | default(false)
